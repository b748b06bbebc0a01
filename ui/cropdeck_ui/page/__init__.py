"""The Gradio page: its layout and its forms."""
