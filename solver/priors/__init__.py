"""The learned priors over time: the denoiser and the infiller."""
