"""Transport: the message ledger, the outbox and the JSON codec. Requests are opaque ids here."""
