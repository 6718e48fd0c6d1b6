# One decision maker, who can buy a noisy survey and never sees the demand itself.
title: Product launch
players: [Maker]

parameters:
  survey_cost: 4

variables:
  demand:
    hidden: true
    chance: {high: 0.4, low: rest}
  survey:
    player: Maker
    moves: [buy, skip]
  report:
    only_when: {survey: buy}
    chance:
      - {when: {demand: high}, then: {good: 0.8, bad: rest}}
      - {then: {good: 0.3, bad: rest}}
  launch:
    player: Maker
    moves: [yes, no]
  rival:
    chance: {enters: 1/4, stays out: rest}

payoffs:
  - {when: {survey: buy}, payoff: -survey_cost}
  - {when: {launch: yes, demand: high}, payoff: 100}
  - {when: {launch: yes, demand: low}, payoff: -50}
  - {when: {launch: yes, rival: enters}, payoff: -30}
