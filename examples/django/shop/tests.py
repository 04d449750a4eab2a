import semel.testing
from django.contrib.auth.models import User
from django.db import connection
from django.test import TestCase

from .models import Cart


class OrderTest(TestCase):
    def test_a_repeat_makes_no_second_receipt(self) -> None:
        user = User.objects.create_user("buyer", "buyer@example.com")
        cart = Cart.objects.create(user=user)
        self.client.force_login(user)

        first, second = [self.client.post(f"/carts/{cart.pk}/order", {"attempt": "a1"}) for _ in range(2)]

        self.assertEqual((first.status_code, second.status_code), (201, 200))
        [receipt] = semel.testing.queued(connection, "receipts").values()
        self.assertEqual(receipt["subject"], f"Order {second.json()['order']}")
