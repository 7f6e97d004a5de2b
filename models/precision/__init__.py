"""Speed against error: Ingot's precisions beside other quantizers, on real inputs."""
