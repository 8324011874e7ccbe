from messaging.models.integrations import Integration
from messaging.models.ledger import Message
from messaging.models.outbox import Attempt, LastDelivery, OutboxMessage

__all__ = ["Attempt", "Integration", "LastDelivery", "Message", "OutboxMessage"]
