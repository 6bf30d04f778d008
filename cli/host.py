"""The Blender that renders reviews and runs the takes of a batch."""

from ..scene.blender.second_blender import SecondBlender


class Host(SecondBlender):
    jobs = "fleshout.cli.host_jobs"
