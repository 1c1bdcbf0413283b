"""`python -m advarena.tools`, which is how torchrun starts a command."""

from .cli import main

main()
