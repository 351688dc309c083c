"""`zhuyi serve`: an HTTP API that LibreTranslate clients understand, and a workbench."""
