"""The voice remote in Python: its recogniser and its appliance, which `devices/firmware` mirrors bit for bit."""
