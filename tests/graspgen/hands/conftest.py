import pytest

from graspgen.hands import load_hand


@pytest.fixture
def load(tmp_path):
    """Save a model's text, and a profile's, and load them as a user would."""

    def load(text, profile=None, name="hand.xml"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        if profile is not None:
            (tmp_path / "profile.toml").write_text(profile, encoding="utf-8")
        return load_hand(path, None if profile is None else tmp_path / "profile.toml")

    return load
