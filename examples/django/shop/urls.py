from django.contrib.auth.views import LoginView
from django.urls import path

from . import views

urlpatterns = [
    path("", views.show_cart),
    path("login", LoginView.as_view(template_name="login.html")),
    path("carts/<int:cart_id>/order", views.order_cart),
]
