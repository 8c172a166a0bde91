"""Text for items that have none: captions from videos, and hashtags from captions."""
