"""The stages that turn observations into a Motion. Each builds its cost from the terms of optim/."""
