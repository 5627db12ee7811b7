"""Plans joins, and the copies that pad or roll an array."""
