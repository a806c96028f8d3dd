"""Files in and out: tables (`reading`) and models (`model_file`)."""
