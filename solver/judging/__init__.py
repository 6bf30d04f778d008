"""Judge a solve as good, doubtful or failed, by the signs of a wrong body that its source can show."""
