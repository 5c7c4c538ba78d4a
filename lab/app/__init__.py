"""The Streamlit app. It renders what the notebook declares, and has no task-specific code."""
