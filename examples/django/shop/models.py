from django.conf import settings
from django.db import models


class Cart(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE)
    is_open = models.BooleanField(default=True)


class Order(models.Model):
    cart = models.ForeignKey(Cart, on_delete=models.PROTECT)
