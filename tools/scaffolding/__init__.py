"""What `advarena init` and `advarena new` write."""
