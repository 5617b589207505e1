"""Batched adversarial attacks, in the features' own units. Importing this registers them."""

from earmark.attacks.base import Attack, NoAttack
from earmark.attacks.deepfool import DeepFool
from earmark.attacks.gradient_sign import Fgsm, Universal
from earmark.attacks.penalised import CarliniWagner, Lbfgs

__all__ = ["Attack", "CarliniWagner", "DeepFool", "Fgsm", "Lbfgs", "NoAttack", "Universal"]
