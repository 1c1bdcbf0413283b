"""Running one job: laying out its inputs, starting it in a sandbox, and judging what it wrote."""
