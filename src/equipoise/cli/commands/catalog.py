"""`equipoise catalog`."""

from typing import Annotated

import typer

from equipoise.catalog.listing import describe_catalog
from equipoise.core.result import Result


def catalog(
    name: Annotated[str | None, typer.Argument(help="Show this game and its parameters.")] = None,
) -> Result:
    """List the games that come with Equipoise. Any command takes their names as GAME.

    Example: equipoise catalog prisoners-dilemma
    """
    return describe_catalog(name)
