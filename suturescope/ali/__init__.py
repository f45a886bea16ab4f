"""The Anastomosis Lapse Index as pure geometry: shapes in, an assessment out."""
