"""The public calls whose results draw or round by way of the layers below."""
