from django.apps import AppConfig


class SemelConfig(AppConfig):
    name = "semel.django"
    label = "semel"
