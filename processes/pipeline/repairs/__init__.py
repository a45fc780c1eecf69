"""Repairs: reading a load with its mends, and sending the repaired rows after one that was delivered."""
