from uuid import uuid4

import semel
from django.contrib.auth.decorators import login_required
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from .models import Cart, Order


@login_required
@never_cache
def show_cart(request: HttpRequest) -> HttpResponse:
    cart = Cart.objects.filter(user=request.user, is_open=True).first() or Cart.objects.create(user=request.user)
    return render(request, "cart.html", {"cart": cart, "attempt": uuid4()})


class NoOpenCartError(Exception):
    pass


@login_required
@require_POST
def order_cart(request: HttpRequest, cart_id: int) -> HttpResponse:
    user, attempt = request.user, request.POST.get("attempt", "")

    def place_order() -> dict[str, int]:
        # Two tabs have two attempt ids. One conditional UPDATE lets only one of them take the cart.
        if not Cart.objects.filter(pk=cart_id, user=user, is_open=True).update(is_open=False):
            raise NoOpenCartError
        order = Order.objects.create(cart_id=cart_id)
        receipt = {"to": {"address": user.email}, "subject": f"Order {order.pk}", "text": "Thank you."}
        semel.send(connection, "receipts", f"receipt-{order.pk}", receipt)
        return {"order": order.pk}

    try:
        placed = semel.once(connection, "orders", user.pk, attempt, place_order, request={"cart": cart_id})
    except NoOpenCartError:
        return JsonResponse({"error": "This cart is not open."}, status=409)
    except semel.KeyReusedError:
        return JsonResponse({"error": "This attempt was for another cart."}, status=422)
    except semel.InvalidArgumentError as error:
        return JsonResponse({"error": str(error)}, status=400)
    return JsonResponse(placed.value, status=200 if placed.duplicate else 201)
