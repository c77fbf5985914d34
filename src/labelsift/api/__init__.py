"""The public entry points: `fit`, `Run` and the demo."""
