// Describes the library's operators as JSON, for the build and for the wheel's loader.
#include <cmath>
#include <cstdio>

#include "abi.h"
#include "registry.h"

namespace kernel_wheels {
namespace {

template <typename Range, typename Render>
std::string join(const Range& items, Render render) {
  std::string joined;
  for (const auto& item : items) joined += (joined.empty() ? "" : ",") + render(item);
  return joined;
}

std::string describe_type(const ValueType* type) { return json_string(type->schema()); }

std::string describe_argument(const Argument& argument) {
  return str(R"({"type":)", describe_type(argument.type), R"(,"name":)", json_string(argument.name),
             R"(,"keyword_only":)", to_json(argument.keyword_only),
             argument.default_json.empty() ? "" : R"(,"default":)", argument.default_json, "}");
}

std::string describe_operator(const Operator& op) {
  return str(R"({"name":)", json_string(op.name), R"(,"doc":)", json_string(op.doc),
             R"(,"arguments":[)", join(op.arguments, describe_argument), R"(],"results":[)",
             join(op.results, describe_type), "]}");
}

std::string describe_attribute(const std::pair<std::string, std::string>& attribute) {
  return json_string(attribute.first) + ":" + attribute.second;
}

std::string describe_object(const Module::PythonObject& object) {
  return str(R"({"name":)", json_string(object.name), R"(,"kind":)", json_string(object.kind), "}");
}

std::string describe_definition(const Registrations::Definition& definition) {
  return str(R"({"namespace":)", json_string(definition.name_space), R"(,"schema":)",
             json_string(definition.schema), R"(,"tags":)", to_json(definition.tags), "}");
}

std::string describe_kernel(const Registrations::Kernel& kernel) {
  return str(R"({"namespace":)", json_string(kernel.name_space), R"(,"dispatch_key":)",
             json_string(kernel.dispatch_key), R"(,"function":)", describe_operator(kernel.op),
             "}");
}

// These must be the same at import as in the build. Docstrings and defaults may differ.
std::vector<std::string> signatures(const Registry& contents) {
  std::vector<std::string> all;
  for (const Operator& op : contents.module.operators) {
    const auto argument = [](const Argument& given) {
      return given.type->schema() + (given.keyword_only ? " *" : "");
    };
    all.push_back(str(op.name, "(", join(op.arguments, argument), ") -> (",
                      join(op.results, std::mem_fn(&ValueType::schema)), ")"));
  }
  for (const auto& [name, kind] : contents.module.python_objects) {
    if (kind != "value") all.push_back(kind + " " + name);
  }
  for (const auto& definition : contents.library.definitions) {
    all.push_back(definition.name_space + "::" + definition.schema);
  }
  return all;
}

}  // namespace

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || static_cast<unsigned char>(c) < 0x20) {
      char escape[7];
      std::snprintf(escape, sizeof escape, "\\u%04x", c);
      json += escape;
    } else {
      json += c;
    }
  }
  return json + '"';
}

std::string json_character(char latin1) {
  char escape[9];
  std::snprintf(escape, sizeof escape, "\"\\u%04x\"", static_cast<unsigned char>(latin1));
  return escape;
}

std::string json_number(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  std::ostringstream digits;  // printf would write a comma under some locales
  digits.imbue(std::locale::classic());
  digits.precision(17);
  digits << std::scientific << value;
  return digits.str();
}

KW_EXPORT const char* kernel_wheels_describe(const char* name, PyObject* stand_in) {
  static std::string json;
  static bool has_run = false;  // an import may fail after this, and be tried again
  try {
    if (!has_run) run_blocks(name, stand_in);
    has_run = true;
    const auto& [module, library] = registry();
    json = str(R"({"operators":[)", join(module.operators, describe_operator),
               R"(],"attributes":{)", join(module.attributes, describe_attribute),
               R"(},"python_objects":[)", join(module.python_objects, describe_object),
               R"(],"definitions":[)", join(library.definitions, describe_definition),
               R"(],"kernels":[)", join(library.kernels, describe_kernel), R"(],"schemas":)",
               to_json(schemas_defined_on_load()), R"(,"signatures":)",
               to_json(signatures(registry())), "}");
  } catch (const std::exception& error) {
    json = str(R"({"error":)", json_string(error.what()), "}");
  }
  return json.c_str();
}

}  // namespace kernel_wheels
