"""`equipoise schema`."""

from importlib.resources import files


def schema() -> None:
    """Print the JSON Schema of model files, with which editors complete and check them.

    Example: equipoise schema > model.schema.json
    """
    print(
        files("equipoise.formats.models").joinpath("model.schema.json").read_text("utf-8"), end=""
    )
