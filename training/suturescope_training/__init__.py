"""Networks, losses, phantoms and the jobs that train SutureScope's models."""
