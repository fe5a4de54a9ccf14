"""From bare Linux hosts to finished distributed training runs."""
