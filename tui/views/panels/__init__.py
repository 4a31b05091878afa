"""The panels around the views on the Training screen: status, losses, scores and notes."""
