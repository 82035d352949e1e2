"""Improves a point before the certificate evaluates it. A fault here can only cost a proof."""
