"""The form on a run's page."""

from django import forms


class BudgetForm(forms.Form):
    budget = forms.FloatField(required=False, help_text="Leave it empty for no limit.")
