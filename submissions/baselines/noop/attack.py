"""Changes nothing, so its score is the defenses' clean error."""

from advarena.submissions import kit

kit.attack(lambda batch: batch.pixels)
