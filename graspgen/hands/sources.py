"""Where hands come from: a built-in name, a Menagerie name or a file."""

from pathlib import Path

from graspgen.errors import InputError

_MODELS = Path(__file__).parent / "models"
BUILT_IN_HANDS = ("leap", "shadow")


def locate(source: str | Path) -> tuple[str, Path]:
    """The hand's name and its MJCF or URDF file."""
    if isinstance(source, str) and source.lower() in BUILT_IN_HANDS:
        return source.lower(), _MODELS / f"{source.lower()}.xml"
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(
            f"no hand {str(source)!r}. Give {', '.join(BUILT_IN_HANDS)}, menagerie:NAME "
            "or the path of an MJCF or URDF file."
        )
    return path.stem, path
