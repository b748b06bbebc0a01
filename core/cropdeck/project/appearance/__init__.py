"""How a project's boxes look: their embeddings, how alike its tracks are, and the labels that follow."""
