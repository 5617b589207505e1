"""Every kind of DATA becomes one table of clips."""
