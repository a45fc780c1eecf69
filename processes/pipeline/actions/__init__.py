"""What is done before and after a project: moves, mail, SQL, commands, webhooks and handlers."""
