"""A stand-in for the Hugging Face Hub on 127.0.0.1. Tests import the `hub` fixture from here."""

from tests.stand_in_hub.fixture import hub
from tests.stand_in_hub.service import OWNER, READ_TOKEN, STRANGER_TOKEN, WRITE_TOKEN, StandInHub

__all__ = ["OWNER", "READ_TOKEN", "STRANGER_TOKEN", "WRITE_TOKEN", "StandInHub", "hub"]
