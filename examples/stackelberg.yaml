# Two firms choose quantities in turn, and the price falls with their total.
title: Stackelberg competition
players: [Leader, Follower]
parameters: {demand: 112, cost: 12}
variables:
  q1: {player: Leader, moves: {from: 0, to: 100, step: 1}}
  q2: {player: Follower, moves: {from: 0, to: 100, step: 1}}
payoffs:
  - payoff:
      Leader: q1 * (max(0, demand - q1 - q2) - cost)
      Follower: q2 * (max(0, demand - q1 - q2) - cost)
