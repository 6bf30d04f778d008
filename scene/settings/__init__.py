"""The settings that are kept on a take and on the scene."""
