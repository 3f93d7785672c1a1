"""What no running camera needs: the drawn scene, and the experiments of the paper."""
