"""Recording a list of prompts into a corpus."""
