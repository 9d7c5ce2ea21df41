package onnxbake;

import static java.util.stream.Collectors.joining;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.lang.reflect.Executable;
import java.lang.reflect.Member;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.junit.jupiter.api.Test;

/**
 * Programs are compiled against what a module's released-api files list, so each of their lines
 * must stay true. Anything may be added to the classes.
 */
class ReleasedApiTest {
  @Test
  void nothingReleasedIsRemovedOrChanged() throws Exception {
    List<String> released = new ArrayList<>();
    try (var files = Files.newDirectoryStream(Path.of("src/test/resources"), "released-api*.txt")) {
      for (Path file : files) {
        released.addAll(Files.readAllLines(file));
      }
    }
    assertFalse(released.isEmpty());
    List<String> broken = new ArrayList<>();
    for (String line : released) {
      String[] classAndFact = line.split(": ", 2);
      if (!facts(Class.forName(classAndFact[0])).contains(classAndFact[1])) {
        broken.add(line);
      }
    }
    assertEquals(List.of(), broken);
  }

  /** What a caller can rely on: the supertypes and the public members, inherited ones too. */
  static Set<String> facts(Class<?> type) {
    Set<String> facts = new TreeSet<>();
    if (!Modifier.isPublic(type.getModifiers())) {
      return facts;
    }
    for (Class<?> base = type; base.getSuperclass() != null; base = base.getSuperclass()) {
      facts.add("extends " + base.getSuperclass().getName());
      Arrays.stream(base.getInterfaces()).forEach(it -> facts.add("implements " + it.getName()));
    }
    for (var field : type.getFields()) {
      facts.add(declaration(field, field.getGenericType()));
    }
    for (var constructor : type.getConstructors()) {
      facts.add("new" + parameters(constructor));
    }
    for (var method : type.getMethods()) {
      if (method.getDeclaringClass().getPackageName().startsWith("onnxbake")) {
        facts.add(declaration(method, method.getGenericReturnType()) + parameters(method));
      }
    }
    return facts;
  }

  private static String declaration(Member member, Type type) {
    String modifier = Modifier.isStatic(member.getModifiers()) ? "static " : "";
    return modifier + type.getTypeName() + " " + member.getName();
  }

  private static String parameters(Executable executable) {
    String types = names(executable.getGenericParameterTypes());
    String thrown = names(executable.getGenericExceptionTypes());
    String list = executable.isVarArgs() ? types.replaceFirst("\\[\\]$", "...") : types;
    return "(" + list + ")" + (thrown.isEmpty() ? "" : " throws " + thrown);
  }

  private static String names(Type[] types) {
    return Arrays.stream(types).map(Type::getTypeName).collect(joining(", "));
  }
}
