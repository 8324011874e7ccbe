"""How a call reaches another system. A Python integration needs only the names exported here."""

from messaging.integrations.interface import (
    Call,
    Connector,
    Delivered,
    Outcome,
    Refused,
    Undeliverable,
    Unknown,
    Unreachable,
    Unreadable,
)

__all__ = [
    "Call",
    "Connector",
    "Delivered",
    "Outcome",
    "Refused",
    "Undeliverable",
    "Unknown",
    "Unreachable",
    "Unreadable",
]
