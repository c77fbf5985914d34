"""The main job, a file for each stage: inputs, embedding, training, results."""
