"""Runs jobs on this machine: an asyncio scheduler over a pool of workers."""
