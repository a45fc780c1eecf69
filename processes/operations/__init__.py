"""What a person does to runs and jobs, and what they are told about them."""
