"""Semel in a Django project. Add "semel.django" to `INSTALLED_APPS`, for its migration and for `flush`."""

from ._http import CallerMiddleware, Outcome, with_outcome

__all__ = ["CallerMiddleware", "Outcome", "with_outcome"]
