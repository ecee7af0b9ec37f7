import com.pixelmed.dicom.AttributeList;
import com.pixelmed.validate.DicomSRValidator;

/** Runs PixelMed's template validator on many files, paying for its start only once. */
public class ValidateReports {
    public static void main(String[] paths) throws Exception {
        DicomSRValidator validator = new DicomSRValidator();
        for (String path : paths) {
            AttributeList attributes = new AttributeList();
            attributes.read(path);
            System.out.println("=== " + path);
            System.out.println(validator.validate(attributes));
        }
    }
}
