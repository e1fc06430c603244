"""Reading the audit log: filters, summaries, timelines, running seats and export. `base.audit_log` writes it."""
