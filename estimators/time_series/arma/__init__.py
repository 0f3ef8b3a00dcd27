"""ARIMA models: their likelihood, its maximum, and forecasts."""
