package notes;

import onnxbake.InputException;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestControllerAdvice;

/** Tells the caller why the model cannot read a question. */
@RestControllerAdvice
class Refusals {
  @ExceptionHandler
  @ResponseStatus(HttpStatus.BAD_REQUEST)
  String refuse(InputException error) {
    return error.getMessage() + "\n";
  }
}
