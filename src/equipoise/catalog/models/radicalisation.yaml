# The two-player example of "A graphical method for simplifying Bayesian games", written as a diagram.
# The source gives the structure and A's payoffs; the probabilities and B's view are our own.
title: Online radicalisation
players: [A, B]             # A runs the site, B is the government department

parameters:
  disclosure_after_cut: 0   # what B gains if the vulnerable person speaks up after contact is cut

views:                      # other values for the parameters, chosen with --view
  B: {disclosure_after_cut: 4}

variables:                  # in the order of play; a player sees all earlier ones unless `observes` lists fewer
  X1:
    chance: {posts: 0.5, contacts group: rest}
  D1A:
    player: A
    moves: [contact person, contact group]
  D1B:
    player: B
    moves: [pose as sympathiser, shut site]
  X2:
    chance:                 # the first row that matches applies
      - {when: {X1: posts, D1A: contact person, D1B: pose as sympathiser}, then: {aware: 0.2, unaware: rest}}
      - {when: {X1: posts, D1A: contact person, D1B: shut site}, then: {aware: 0.45, unaware: rest}}
      - {when: {X1: posts, D1A: contact group, D1B: pose as sympathiser}, then: {aware: 0.3, unaware: rest}}
      - {when: {X1: posts, D1A: contact group, D1B: shut site}, then: {aware: 0.55, unaware: rest}}
      - {when: {D1A: contact person, D1B: pose as sympathiser}, then: {aware: 0.5, unaware: rest}}
      - {when: {D1A: contact person, D1B: shut site}, then: {aware: 0.75, unaware: rest}}
      - {when: {D1B: pose as sympathiser}, then: {aware: 0.6, unaware: rest}}
      - {then: {aware: 0.85, unaware: rest}}
  X3:
    chance:
      - {when: {D1A: contact person, D1B: pose as sympathiser}, then: {cooperates: 0.6, cuts contact: rest}}
      - {when: {D1A: contact person, D1B: shut site}, then: {cooperates: 0.3, cuts contact: rest}}
      - {when: {D1A: contact group, D1B: pose as sympathiser}, then: {cooperates: 0.8, cuts contact: rest}}
      - {when: {D1A: contact group, D1B: shut site}, then: {cooperates: 0.45, cuts contact: rest}}
  D2A:
    player: A
    moves: [post as person, post as sympathiser]
  D2B:
    player: B
    moves: [arrest, wait]
  X4:
    chance:
      - {when: {D2A: post as person, D2B: arrest}, then: {tells: 0.7, silent: rest}}
      - {when: {D2A: post as person, D2B: wait}, then: {tells: 0.5, silent: rest}}
      - {when: {D2A: post as sympathiser, D2B: arrest}, then: {tells: 0.4, silent: rest}}
      - {when: {D2A: post as sympathiser, D2B: wait}, then: {tells: 0.2, silent: rest}}

payoffs:                    # every row that matches adds its payoff
  - {when: {X3: cuts contact}, payoff: {A: -10, B: 10}}
  - {when: {X3: cooperates}, payoff: {A: 10}}
  - {when: {X3: cooperates, X4: silent}, payoff: {A: 20, B: 10}}
  - {when: {X3: cuts contact, X4: tells}, payoff: {B: disclosure_after_cut}}
