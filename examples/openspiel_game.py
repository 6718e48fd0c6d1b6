"""Solve a turn-based OpenSpiel game: `python openspiel_game.py kuhn_poker`. Needs open_spiel."""

import sys

import equipoise as eq


def from_openspiel(game):
    """Wrap a `pyspiel.Game`. A state is the tuple of the actions so far."""
    players = [f"Player {seat + 1}" for seat in range(game.num_players())]

    def rule(history):
        state = game.new_initial_state()
        for action in history:
            state.apply_action(action)
        if state.is_terminal():
            return eq.End(state.returns())
        if state.is_chance_node():
            outcomes = state.chance_outcomes()
            return eq.Chance({state.action_to_string(a): (p, (*history, a)) for a, p in outcomes})
        moves = {state.action_to_string(a): (*history, a) for a in state.legal_actions()}
        return eq.Decision(players[state.current_player()], moves, state.information_state_string())

    return eq.SequentialGame.from_rules((), rule, players, title=str(game))


if __name__ == "__main__":
    import pyspiel

    name = sys.argv[1] if len(sys.argv) > 1 else "kuhn_poker"
    print(eq.solve(from_openspiel(pyspiel.load_game_as_turn_based(name))))
