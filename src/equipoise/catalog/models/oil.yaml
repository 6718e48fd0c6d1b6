# The oil-drilling problem of "A graphical method for simplifying Bayesian games", written as a graph.
# The source gives the costs and fees; the three probabilities are our own.
title: Oil drilling
players: [Prospector]

parameters:
  good_test: 0.6
  oil_if_good: 0.75
  oil_if_bad: 1/8
  drilling_cost: 30

nodes:                      # play starts at the first node
  option:
    player: Prospector
    moves:
      test: {payoff: -10, to: our test}
      pass: {payoff: 20, to: their test}

  our test:
    chance:
      good: {p: good_test, to: rights after a good test}
      bad: {p: rest, to: rights after a bad test}

  their test:
    chance:
      good: {p: good_test}  # an edge without `to` ends the game
      bad: {p: rest, to: rights after a bad test}

  rights after a good test:
    player: Prospector
    moves:
      sell: {payoff: 40}
      drill:
        payoff: -drilling_cost
        to:                 # a node can stand in place
          chance:
            oil: {p: oil_if_good, payoff: 100}
            dry: {p: rest}

  rights after a bad test:
    player: Prospector
    moves:
      sell: {payoff: 10}
      drill:
        payoff: -drilling_cost
        to:
          chance:
            oil: {p: oil_if_bad, payoff: 100}
            dry: {p: rest}
